"""`python -m benchmarks` prints the tables on speed and on saved calls."""

from benchmarks import fewer_calls, rate_limit, speed, wide

if __name__ == "__main__":
    for benchmark in (speed, rate_limit, wide, fewer_calls):
        benchmark.main()
