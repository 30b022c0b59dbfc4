"""Speed and memory on generated data. Run: python -m benchmarks"""
