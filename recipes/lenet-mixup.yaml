summary: LeNet section classifier with mixup (Pham et al., 2021)
features: {kind: log-mel, fft_size: 512, window: 400, hop: 208, bands: 128}
network:
  kind: lenet
  frames: 64
  dropout: 0.1
  classes: section  # or section-domain
training:
  epochs: 100
  batch_size: 100
  learning_rate: 0.01
  held_out: 0.2
  patience: 20
  restore_best: true
  # The plain patches once and mixed ones three times.
  passes: 4
  mixup_share: 0.75
  mixup_alpha: 0.4
scorer: {kind: network}  # the cross-entropy; or log-odds
threshold: {rule: gamma, quantile: 0.9}
