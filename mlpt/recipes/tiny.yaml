# Every objective that the data allows, in minutes on a CPU.
extends: tiny-mt
model: {encoder_layers: 3, decoder_layers: 2}
objectives:
  mlm: {weight: 0.5}
  contrastive: {weight: 0.5}
  adversarial: {weight: 0.1}
sampling: {mono_share: 0.25}
