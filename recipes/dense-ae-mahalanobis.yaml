summary: The official autoencoder with the selective Mahalanobis score; shares dense-ae's networks
extends: dense-ae
scorer: {kind: selective-mahalanobis}
