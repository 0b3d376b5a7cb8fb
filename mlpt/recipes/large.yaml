# A 24-layer encoder of XLM-R large's size. For several nodes of GPUs.
extends: base
model: {width: 1024, heads: 16, ffn_width: 2816, encoder_layers: 24, decoder_layers: 12}
train: {steps: up to 200000, batch_tokens: 1048576, micro_batch_tokens: 32768, lr: 0.0006}
