# Translation alone, in minutes on a CPU.
model: {width: 128, heads: 4, ffn_width: 256, encoder_layers: 4, decoder_layers: 4, dropout: 0.1}
objectives:
  translation: {weight: 1}
train: {steps: 1000, batch_tokens: 4096, lr: 0.008, log_every: 25, save_every: 250}
valid: {every: 250, directions: 48, bleu_sentences: 100}
