# A pruned model learns back from its --teacher.
model: {dropout: 0}
objectives:
  distillation: {weight: 1}
train: {steps: 300, batch_tokens: 4096, lr: auto, muon_lr_factor: 1.5, warmup: 0.05, decay: 0.95, log_every: 25, save_every: 100}
valid: {every: 300, bleu_sentences: 0}
