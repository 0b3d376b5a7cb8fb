# Every objective that the data allows, in minutes on a CPU.
extends: tiny-mt
objectives:
  mlm: {weight: 0.5}
  contrastive: {weight: 0.2}
  adversarial: {weight: 0.02}
sampling: {mono_share: 0.2}
train: {steps: 2000}
valid: {every: 1000}
