# A 12-layer encoder of XLM-R base's size, with a shallower decoder. For one node of GPUs.
model: {width: 768, heads: 12, ffn_width: 2048, encoder_layers: 12, decoder_layers: 6, dropout: 0.1, rotary_base: 160000}
objectives:
  mlm: {weight: 1}
  long_mlm: {weight: 1, start: 0.9}
  translation: {weight: 1}
  contrastive: {weight: 0.5}
  adversarial: {weight: 0.02, width: 512}
sampling: {copy_share: 0.01}
train: {steps: up to 100000, batch_tokens: 262144, micro_batch_tokens: 65536, lr: 0.001, muon_lr_factor: 4, warmup: 0.02, decay: 0.4, log_every: 50, save_every: 2000}
valid: {every: 2000}
