# A pretrained model and a few thousand pairs. The model's shape is that of --init.
model: {dropout: 0.2}
objectives:
  translation: {weight: 1}
train: {steps: 1000, batch_tokens: 4096, lr: 0.002, log_every: 25, save_every: 200}
valid: {every: 100, patience: 4}
