# Every objective that the data allows, in minutes on a CPU.
extends: tiny-mt
objectives:
  mlm: {weight: 0.5}
  contrastive: {weight: 0.5}
  adversarial: {weight: 0.1}
sampling: {mono_share: 0.25}
