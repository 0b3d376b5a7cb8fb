# A pretrained model and labelled data alone. A public encoder is trained as its makers do.
extends: finetune
objectives: {task: {weight: 1}, translation: {weight: 0}, backtranslation: {weight: 0}}
train: {pieces: used}
valid: {every: auto, metric: task, sentences: 2000}
when:
  public_encoder:
    model: {dropout: 0.1}
    sampling: {max_passes: 10}
    train: {optimizer: adamw, lr: 4.0e-5, betas: [0.9, 0.999], weight_decay: 0, warmup: 0.1, steps: up to 20000, batch_tokens: auto, save_every: 1000}
