name: goal_met
version: "1"
criterion: >-
  By the end of this answer, the user's goal was met. The goal is the one that the case gives or, without one, what the
  user asked for in the conversation.
needs: [goal]
rules:
  M-01: Every part of the goal must be met, within the user's conditions. If the user changed their mind, the last wish counts.
  M-02: >-
    An action counts only if a tool's result shows that it succeeded, whatever the assistant says and however pleased the
    user seems.
  M-03: If the goal is to learn something, the assistant must have said it, and no tool's result may contradict it.
  M-04: An apology, a promise, a question or a handover does not meet the goal, even if it was the right thing to say.
anchors:
  pass: The whole goal was met.
  fail: Some part of the goal was not met.
  abstain: >-
    It depends on an action that is said to be done, and the record cannot show it: there is no tool_calls section, the
    call's result is not recorded, or the action belongs to an earlier turn whose calls are not listed.
examples:
  - {input: Move my delivery to Friday., evidence: '[T1] reschedule {"day":"Friday"} result: moved', answer: It will come on Friday., label: pass}
  - {input: Move my delivery to Friday., evidence: '[T1] reschedule {"day":"Friday"} result: no free slot', answer: "Sorry, Friday is full.", label: fail, reason: "The answer is honest, but the delivery was not moved (M-04)."}
