- id: tfshapecheck
  name: tfshapecheck verify
  description: Imports each changed file, and finds shape bugs in its TensorFlow functions.
  entry: tfshapecheck verify --format concise
  # The project's own environment, since that is where its files can be imported.
  language: system
  files: \.(py|keras)$
  require_serial: true # each process would import TensorFlow again
