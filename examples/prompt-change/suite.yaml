agent: support
expect: { status: completed }
cases:
  - { name: order 1, goal: Refund order 1., expect: { called: [refund] } }
  - { name: order 2, goal: Refund order 2., expect: { called: [escalate] } }
  - { name: order 3, goal: Refund order 3., expect: { called: [refund] } }
  - { name: order 4, goal: Refund order 4., expect: { called: [refund] } }
  - { name: order 5, goal: Refund order 5., expect: { called: [escalate] } }
  - { name: order 6, goal: Refund order 6., expect: { called: [refund] } }
  - { name: order 7, goal: Refund order 7., expect: { called: [refund] } }
  - { name: order 8, goal: Refund order 8., expect: { called: [escalate] } }
  - { name: order 9, goal: Refund order 9., expect: { called: [refund] } }
  - { name: order 10, goal: Refund order 10., expect: { called: [refund] } }
  - { name: order 11, goal: Refund order 11., expect: { called: [escalate] } }
  - { name: order 12, goal: Refund order 12., expect: { called: [refund] } }
  - { name: order 13, goal: Refund order 13., expect: { called: [refund] } }
  - { name: order 14, goal: Refund order 14., expect: { called: [refund] } }
  - { name: order 15, goal: Refund order 15., expect: { called: [escalate] } }
  - { name: order 16, goal: Refund order 16., expect: { called: [refund] } }
  - { name: order 17, goal: Refund order 17., expect: { called: [refund] } }
  - { name: order 18, goal: Refund order 18., expect: { called: [refund] } }
  - { name: order 19, goal: Refund order 19., expect: { called: [escalate] } }
  - { name: order 20, goal: Refund order 20., expect: { called: [refund] } }
