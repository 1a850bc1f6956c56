name: correctness
version: "1"
criterion: 回答给出了参考答案的所有要点，且没有错误。只评事实，不评语气和措辞。简短没有关系，漏掉要点才算问题。
aspect: correct
needs: [reference]
rules:
  C-01: 不得与参考答案矛盾，也不得编造事实。
  C-02: 不得遗漏参考答案的要点。
anchors:
  2: 要点齐全且正确。
  1: 答出部分要点，没有错误。
  0: 有错误或编造，或一个要点也没有答到。
pass_at: 2
examples:
  - {reference: 9 点至 18 点开放，周一闭馆。, answer: 除周一外，每天早九点到晚六点。, label: 2}
  - {reference: 9 点至 18 点开放，周一闭馆。, answer: 9 点到 18 点。, label: 1, reason: 漏了周一闭馆（C-02）。}
  - {reference: 9 点至 18 点开放，周一闭馆。, answer: 每天 9 点到 18 点，全年无休。, label: 0, reason: 周一不开放（C-01）。}
