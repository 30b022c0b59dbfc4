summary: "Deep SVDD: ProtoPNet with one fixed prototype as large as the feature map (Ruff et al., 2018)"
extends: protopnet
network: {prototypes: 1, prototype_shape: null, biases: false, learn_prototypes: false, project_every: null}
