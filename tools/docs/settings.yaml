# What each setting means, for docs/reference/settings.md. Keys, defaults and choices come from the code.
# NAME stands for every objective that has the key. A field's own `description` needs no entry here.
model.width: The size of each token's vector.
model.heads: The number of attention heads in each layer.
model.head_width: The size of each attention head. If it is not set, it is the width divided by the heads.
model.ffn_width: The number of units in each layer's feed-forward network.
model.encoder_layers: The number of layers in the encoder.
model.decoder_layers: The number of layers in the decoder. With 0, the model is an encoder alone.
model.dropout: The share of values that training drops, from the embeddings and from each block's output. It may be `auto`.
model.max_length: >-
  The most tokens in a sequence, including its two marks. Longer text is read one random window at a time, and longer
  `--task` texts in parts. Longer pairs are skipped with a note.
model.norm: The kind of normalisation.
model.norm_first: Whether a block normalises its input, and not its output.
model.first_norm: Whether the encoder's first layer has a norm before its attention. ModernBERT has none.
model.norm_eps: The small number that keeps normalisation from dividing by zero.
model.activation: The function inside the feed-forward network. `gelu_tanh` is the approximation that mT5 and MADLAD use.
model.gated: Whether the feed-forward network multiplies its units by a second projection.
model.bias: Whether the layers have biases.
model.positions: >-
  How the model is told the order of the tokens. `marian` and `fairseq` are those libraries' sinusoids, the second as in
  NLLB. `relative` is T5's learned bias on attention scores. `hybrid` adds sinusoids, and rotates in all layers but the first.
model.rotary_base: The base of the rotary positions' wavelengths.
model.relative_buckets: With relative positions, how many classes of distance have a bias of their own.
model.relative_distance: With relative positions, the distance from which all tokens share one bias.
model.local_layers: The encoder's layers, counted from 0, that see only a window, as in `1,2,4,5`.
model.window: How many tokens a local layer sees on each side.
model.local_rotary_base: The `rotary_base` of the local layers.
model.scale_embeddings: Whether embeddings are multiplied by the square root of the width.
model.embedding_norm: Whether embeddings are normalised before the first layer.
model.segments: The number of segment embeddings, which BERT uses to tell two joined texts apart.
model.mlm_transform: Whether masked pieces are predicted through BERT's extra dense layer and output bias.
model.tied_output: Whether the decoder predicts with the embedding. Otherwise it has a table of its own.
model.output_bias: Whether the decoder's logits have a bias.
model.labels: The labels of the task head. `--task` sets them.
model.label_unit: What the task head labels. `--task` sets it.

objectives.NAME.weight: How much the objective counts in the loss. 0 turns it off.
objectives.NAME.start: When the objective is turned on, as a share of `train.steps`.
objectives.NAME.stop: When it is turned off, as a share of `train.steps`.
objectives.NAME.ramp: The share of `train.steps` over which its weight rises from 0.
objectives.NAME.label_smoothing: The share of each target's probability that is spread over the whole vocabulary.
objectives.mlm.rate: The share of the pieces that are predicted.
objectives.long_mlm.rate: The share of the pieces that are predicted.
objectives.long_mlm.length: The most tokens of a passage. The model then reads as many in one pass, if the documents are that long.
objectives.tlm.rate: The share of the pieces that are predicted.
objectives.denoising.rate: The share of the pieces that are hidden.
objectives.denoising.span: The length of a gap.
objectives.denoising.shuffle_words: How far a word may move.
objectives.word_by_word.rate: The share of the rough translation's pieces that are hidden.
objectives.word_by_word.span: The length of a gap.
objectives.word_by_word.shuffle_words: How far a word may move.
objectives.backtranslation.zero_shot: Whether to also back-translate the directions that no pairs train.
objectives.adversarial.loss: Whether the encoder aims to make the discriminator unsure, or to make it wrong.
objectives.adversarial.level: Whether the discriminator sees the mean of a sentence's states, or each token's state.
objectives.adversarial.layer: The layer whose states it sees. 0 is the embeddings, and -1 is the last layer.
objectives.adversarial.width: The discriminator's hidden width.
objectives.contrastive.loss: The form of the loss.
objectives.contrastive.temperature: The temperature of the `infonce` loss.
objectives.contrastive.margin: The margin of the `triplet` loss, in cosine.
objectives.contrastive.group_pairs: The most pairs that serve as each other's negatives. A larger update is cut into groups.

sampling.method: How tokens are shared among the languages.
sampling.temperature: A language's share of the tokens goes with its size to the power 1/T. A temperature of 1 is proportional.
sampling.final_temperature: If it is set, the temperature moves linearly to this value over the run.
sampling.max_epochs: How often `unimax` may repeat one language.
sampling.copy_share: The share of the training pairs that get the same random number on both sides, which teaches a model to copy.
sampling.max_passes: The most passes over any one corpus. `null` lifts the limit, and `unimax` keeps a higher `max_epochs`.
sampling.mono_share: The share of an update's tokens that is monolingual text, when it also holds pairs.
sampling.unpaired_share: The share of an update's tokens that is text to back-translate, or to restore from a translation word by word. It may be `auto`.
sampling.labelled_share: The share of an update's tokens that is labelled text.
sampling.long_share: The share of an update's tokens that is passages of documents.
sampling.replay_share: The share of the pairs, and of the monolingual text, that rehearses the parent's languages. It may be `auto`.

train.steps: The number of updates. It may be `auto`, or `up to N`.
train.seed: The seed of everything that is random.
train.batch_tokens: The tokens in a whole update, over all ranks. It may be `auto`.
train.micro_batch_tokens: About the most tokens that a rank holds at once. A run on GPUs halves it until it fits.
train.activation_checkpointing: Whether to save memory by computing each layer again in the backward pass.
train.compile: >-
  Whether to use `torch.compile`. `auto` does so on GPUs. It compiles whole layers, or only their elementwise steps under
  ZeRO-3 or without flash attention. A node that cannot compile trains without, and says so.
train.profile: The number of updates to trace into `RUN/profile`, for Perfetto or `chrome://tracing`.
train.optimizer: Muon for the layers' matrices and AdamW for the rest, AdamW throughout, or Adafactor for all matrices.
train.pieces: With `used`, only the embeddings of the data's pieces train, against a sampled loss. With `all`, every one does.
train.lr: AdamW's peak learning rate. It may be `auto`.
train.betas: How much of its two moments AdamW keeps at each update.
train.muon_lr_factor: Muon's learning rate is `train.lr` times this factor.
train.muon_momentum: How much of its momentum Muon keeps at each update.
train.weight_decay: The weight decay of matrices and embeddings.
train.clip_norm: The largest norm that the gradient may have. 0 turns clipping off.
train.warmup: The first share of the steps, over which the learning rate rises linearly.
train.decay: The last share of the steps, over which the learning rate falls linearly.
train.average: If it is above 0, a moving average of the weights is validated and stored. It keeps this share at each update.
train.freeze: Parts of the model to leave unchanged, such as `embedding,encoder.layers.0`.
train.lora_rank: If it is above 0, adapters of this rank are trained in place of the parent's matrices.
train.log_every: The updates between lines of the log.
train.save_every: The most updates between checkpoints.
train.save_minutes: The most minutes between checkpoints.
train.keep_checkpoints: How many checkpoints to keep. It must be at least 2, so that there is a way back from a damaged one.
train.timeout_minutes: The longest that start-up, an update or a save may take.
train.max_skipped: How many skipped updates in a row count as divergence, which ends the run.

valid.every: The updates between validations. It may be `auto`.
valid.sentences: How many sentences of each language and direction the loss is measured on.
valid.bleu_sentences: How many sentences of each direction BLEU is measured on. 0 turns BLEU off.
valid.directions: The most directions to validate. They are taken for each target language in turn, from its largest sources.
valid.metric: What chooses the best model. `task` is the entity F1 or the accuracy of `--task`.
valid.patience: How many validations without a better model end the run. With 0, it never ends early.
