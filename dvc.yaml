stages:
  validate:
    cmd: plyscope stage validate
    deps:
      - data
      - src/plyscope/pipeline/validation/ct_rules.py
      - src/plyscope/pipeline/validation/tape_rules.py
    params:
      - tape
    outs:
      - results/data-docs
      - results/ct/checked.txt
      - results/tape/checked.txt

  ct-train:
    cmd: plyscope stage ct-train
    deps:
      - data/ct
      - results/ct/checked.txt
      - src/plyscope/core
      - src/plyscope/ct
      - src/plyscope/pipeline/stages/ct_train.py
    params:
      - ct.train
    outs:
      - results/ct/model
      - results/ct/evaluation
      - results/ct/curves.json
    metrics:
      - results/ct/metrics.json

  ct-segment:
    cmd: plyscope stage ct-segment
    deps:
      - ${ct.scan}
      - results/ct/model
      - src/plyscope/core
      - src/plyscope/ct
      - src/plyscope/pipeline/stages/ct_segment.py
    params:
      - ct.segment
    outs:
      - results/ct/scan
    metrics:
      - results/ct/scan.json

  ct-study:
    cmd: plyscope stage ct-study
    deps:
      - data/ct
      - ${ct.scan}
      - results/ct/model
      - src/plyscope/core
      - src/plyscope/ct
      - src/plyscope/pipeline/studies/ct_runner.py
      - src/plyscope/pipeline/stages/ct_study.py
    params:
      - preset
      - ct.study
      - ct.segment
    outs:
      # Kept between runs, so that finished trials are not repeated. The study detects stale ones.
      - results/ct/study:
          persist: true
    metrics:
      - results/ct/study-metrics.json

  ct-select:
    cmd: plyscope stage ct-select
    deps:
      - data/ct
      - results/ct/model
      - results/ct/study
      - src/plyscope/pipeline/stages/ct_select.py
    params:
      - ct.select
    outs:
      # Not cached, so that a fresh clone registers and exports its own champion.
      - results/ct/champion.json:
          cache: false

  tape-train:
    cmd: plyscope stage tape-train
    deps:
      - data/tape
      - results/tape/checked.txt
      - src/plyscope/core
      - src/plyscope/tape
      - src/plyscope/pipeline/stages/tape_train.py
    params:
      - tape
    outs:
      - results/tape/model
      - results/tape/curves.json
    metrics:
      - results/tape/metrics.json

  tape-register:
    cmd: plyscope stage tape-register
    deps:
      - results/tape/checked.txt
      - results/tape/model
    outs:
      # Not cached, so that a fresh clone registers and exports its own champion.
      - results/tape/champion.json:
          cache: false

  tape-study:
    cmd: plyscope stage tape-study
    deps:
      - data/tape
      - results/tape/checked.txt
      - src/plyscope/core
      - src/plyscope/tape
      - src/plyscope/pipeline/stages/tape_study.py
    params:
      - preset
      - tape
    outs:
      - results/tape/study
      - results/tape/study-ranks.json
    metrics:
      - results/tape/study-metrics.json

plots:
  - CT loss:
      x: epoch
      y:
        results/ct/curves.json: [train_loss, control_loss]
  - Tape loss:
      x: epoch
      y:
        results/tape/curves.json: train_loss
  - Tape DIC error against rank:
      x: k
      y:
        results/tape/study-ranks.json: delta_dic
