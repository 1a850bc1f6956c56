prompts: ["{{text}}{{mark}}"]
providers: [echo]
tests: file://tests.csv
