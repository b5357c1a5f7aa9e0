# Each section takes every flag of its command: see, for example, `plyscope ct train --help`.
# To set a key that is not listed here, prefix it with a plus: dvc exp run -S +ct.train.steps=1000
preset: quick  # quick | paper: the size of both studies

ct:
  train:
    arch: unet-compact
    seed: 0
  scan: data/ct/scans/validation.tif
  segment: {}
  study: {}  # overrides the preset, as in {arch: [unet, linknet], search: halving}
  runner: {}  # where the study runs, as in {workers: 4} or {ray: auto}; changing it reruns nothing
  select: {}  # the architectures eligible as champion, as in {among: [unet, unet-compact, linknet], tie: 0.005}

tape:
  arch: rrae-invariant
  rank: 5
  seed: 0
