"""`python -m benchmarks` prints the tables on speed and on saved calls. It needs no outside data and calls no model."""

from benchmarks import fewer_calls, growth, rate_limit, rules, speed, wide

if __name__ == "__main__":
    for benchmark in (speed, rules, growth, rate_limit, wide, fewer_calls):
        benchmark.main()
