name: faithfulness
version: "1"
criterion: A claim is supported if the evidence states it or it follows directly. Never use your own knowledge.
aspect: supported
needs: [evidence]
rules:
  F-01: A claim that extends the evidence to another region, group of people, product or period is not supported.
  F-02: Where passages disagree, the one in force whose scope fits the question decides.
