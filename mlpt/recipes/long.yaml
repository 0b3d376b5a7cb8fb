# Lengthens the context of --init on documents, and replays what the parent learned from, so as to keep that.
extends: finetune
model: {decoder_layers: 0}  # an encoder alone stays one
objectives:
  long_mlm: {weight: 1}
  mlm: {weight: 0.15}
  contrastive: {weight: 0.5}
  backtranslation: {weight: 0}
sampling: {mono_share: 0.125}
train: {batch_tokens: 16384}  # half of which is one passage of the full length
valid: {every: auto, metric: loss, patience: 0}
when:
  public_parent: {objectives: {contrastive: {weight: 0}}}
  public_encoder: {train: {optimizer: adamw, lr: 4.0e-5, weight_decay: 0, activation_checkpointing: true}}
