name: relevance
version: "1"
criterion: 回答针对的是用户所问的问题。内容是否属实不在评判之列。
needs: []
rules:
  R-01: 必须回应所问的问题，而不是一个相近的问题。
  R-02: 不得用无关的背景介绍淹没答案。
anchors:
  pass: 回答了问题，或追问了必要的信息，或明说无法回答。
  fail: 答非所问、回避问题，或答案被无关内容淹没。
examples:
  - {input: 送货日期能改吗？, answer: 可以，最晚在前一天晚上修改。, label: pass}
  - {input: 送货日期能改吗？, answer: 我们的配送覆盖四十多个城市。, label: fail, reason: 答的是另一个问题（R-01）。}
