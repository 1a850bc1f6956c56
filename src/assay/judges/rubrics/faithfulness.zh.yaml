name: faithfulness
version: "1"
criterion: 证据写明了某条断言，或可由证据直接推出，该断言才算有支持。不得使用你自己的知识。
aspect: supported
needs: [evidence]
rules:
  F-01: 把证据扩展到其他地区、人群、产品或时间段的断言不算有支持。
  F-02: 证据之间有冲突时，以现行有效且适用范围与问题相符的那一条为准。
