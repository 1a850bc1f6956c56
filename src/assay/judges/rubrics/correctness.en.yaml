name: correctness
version: "1"
criterion: >-
  The answer gives every point of the reference answer and nothing that is wrong. Judge facts, not tone or wording.
  Being brief costs nothing; leaving out a point does.
aspect: correct
needs: [reference]
rules:
  C-01: The answer must not contradict the reference, or make up facts.
  C-02: The answer must not leave out a point of the reference.
anchors:
  2: Every point is there and correct.
  1: Some points are there, and nothing is wrong.
  0: Something is wrong or made up, or no point is there.
pass_at: 2
examples:
  - {reference: "Open 9 to 18, closed on Mondays.", answer: "9 am to 6 pm, every day but Monday.", label: 2}
  - {reference: "Open 9 to 18, closed on Mondays.", answer: "From 9 to 18.", label: 1, reason: Mondays are left out (C-02).}
  - {reference: "Open 9 to 18, closed on Mondays.", answer: "9 to 18, seven days a week.", label: 0, reason: It is closed on Mondays (C-01).}
