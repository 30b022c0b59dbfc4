summary: spectral-fusion with five networks in place of two, so that the seed matters less
extends: spectral-fusion
members.1.seeds: [0, 1, 2, 3, 4]
members.1.weight: 0.2
