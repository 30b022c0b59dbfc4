summary: Frozen BEATs, matched band by band; needs its checkpoint file
model_per: section
features:
  kind: pretrained
  model: BEATs_iter3.pt  # from github.com/microsoft/unilm/tree/master/beats
  layer: -1
  deviation_power: 4
  cancel_far: auto
scorer: {kind: knn, distance: cosine, per_band: true, density: variance-minimisation, density_neighbours: 4}
threshold: {rule: conformal, quantile: 0.9}
