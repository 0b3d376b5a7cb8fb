# The best model for train.minutes on this machine. With --init, it is the recipe finetune.
extends: finetune
train: {minutes: 10}
when:
  new_model:
    model: {width: auto, heads: auto, ffn_width: auto, encoder_layers: auto, decoder_layers: auto, positions: auto}
    objectives:
      mlm: {weight: auto}
      contrastive: {weight: auto}
      adversarial: {weight: auto}
      word_by_word: {weight: auto, stop: auto}
      backtranslation: {weight: auto, start: auto, zero_shot: true}
    sampling: {copy_share: 0.03, mono_share: 0.125, unpaired_share: auto, replay_share: 0}
    train: {linked_pieces: auto, batch_tokens: auto, muon_lr_factor: auto, muon_momentum: 0.9, weight_decay: auto, save_every: 2000}
    valid: {every: auto, metric: loss, sentences: 300, directions: 48, bleu_sentences: 100}
