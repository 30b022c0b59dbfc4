"""The challenge's facts and formats: editions, names, score files, metrics and submissions. No torch."""
