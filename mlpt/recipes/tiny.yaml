# Every objective that the data allows, in minutes on a CPU.
extends: tiny-mt
objectives:
  mlm: {weight: 0.15}
  contrastive: {weight: 0.5}
  adversarial: {weight: 0.02}
  backtranslation: {weight: 0.5, start: 0.8, zero_shot: true}
sampling: {mono_share: 0.125, unpaired_share: 0.25}
train: {steps: up to 2800, batch_tokens: 4096, muon_lr_factor: 1.5, save_every: 700}
valid: {every: 700}
