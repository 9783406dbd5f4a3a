description: Seven outcome tasks of Teinemaa et al., with their case filters, split and score
trials: 0
benchmarks:
  # The published names are sepsis 1, 2 and 3 (4 in the authors' code).
  - logs: [sepsis]
    tasks:
      - outcome:occurs=Return ER,within=28 days,if_occurs=Release*
      - outcome:occurs=Admission IC,if_occurs=Release*
      - outcome:occurs=Release A,if_occurs=Release*
    protocol: outcome-holdout
  - logs: [bpic12]
    tasks:
      - outcome:ends=O_ACCEPTED,among=O_*,if_ends=O_ACCEPTED|O_DECLINED|O_CANCELLED
      - outcome:ends=O_DECLINED,among=O_*,if_ends=O_ACCEPTED|O_DECLINED|O_CANCELLED
      - outcome:ends=O_CANCELLED,among=O_*,if_ends=O_ACCEPTED|O_DECLINED|O_CANCELLED
    protocol: outcome-holdout
  - logs: [traffic-fines]
    tasks:
      - outcome:occurs=Send for Credit Collection,unless_ends=Send Fine
    protocol: outcome-holdout:max_length=10
