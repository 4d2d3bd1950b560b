numbers:
  type: squares.datasets.JSONFile
  filepath: data/numbers.json
  versioned: true

"{group}.sum":
  type: squares.datasets.JSONFile
  filepath: data/{group}.json

report@json:
  type: squares.datasets.JSONFile
  filepath: data/report.json

report@text:
  type: squares.datasets.TextFile
  filepath: data/report.json

page:
  type: squares.datasets.TextFile
  filepath: data/page.txt
