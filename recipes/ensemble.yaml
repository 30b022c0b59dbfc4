summary: The mean of multibranch-adacos, spectral-knn and twfr-gmm, each standardised on held-out clips
members:
  - {recipe: multibranch-adacos, seeds: [0, 1]}
  - {recipe: spectral-knn}
  - {recipe: twfr-gmm}
fusion: mean
threshold: {rule: conformal, quantile: 0.9}
