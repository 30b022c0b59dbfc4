summary: A frozen Hugging Face encoder, matched band by band; needs the 'pretrained' extra
model_per: section
features:
  kind: pretrained
  model: MIT/ast-finetuned-audioset-10-10-0.4593  # or a folder
  layer: 6
  deviation_power: 4
  cancel_far: auto
scorer: {kind: knn, distance: cosine, per_band: true, density: variance-minimisation, density_neighbours: 4}
threshold: {rule: conformal, quantile: 0.9}
