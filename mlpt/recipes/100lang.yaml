# The main job, in three stages: MLM alone, then translation and alignment join in, and last, long documents.
extends: base
objectives:
  translation: {start: 0.3}
  contrastive: {start: 0.3}
  adversarial: {start: 0.3, ramp: 0.2}
sampling: {max_passes: 8}
train: {steps: up to 200000, batch_tokens: 1048576}
