summary: BEATs with LoRA, CosFace, and the mean and spread of its tokens
model_per: edition
features: {kind: waveform}
network:
  kind: encoder
  model: BEATs_iter3.pt
  tune: lora
  pooling: mean-and-spread
  loss: {kind: cosface, margin: 0.3}
training: {epochs: 25, batch_size: 8, learning_rate: 0.0001, warmup_share: 0.1, random_crop: true}
scorer: {kind: knn, distance: cosine}
