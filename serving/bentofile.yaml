service: service:service
include:
  - service.py
  - models/
  - wheels/
