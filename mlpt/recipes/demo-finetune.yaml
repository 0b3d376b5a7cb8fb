# The fine-tuning of `mlpt demo`: a few hundred short pairs.
extends: finetune
model: {dropout: 0.1}
sampling: {replay_share: 0.25}
train: {steps: 200, batch_tokens: 1024, lr: 0.004, muon_lr_factor: 2.5, decay: 0.7, log_every: 50}
valid: {every: 100, metric: bleu}
