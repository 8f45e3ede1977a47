# They run on every commit, since a requirements file or a parent can make a lock drift too.
# They use the installed stackpin: as `language: python` hooks, the first commit would compile it.
- id: stackpin-lock
  name: stackpin lock --check
  description: Each lock matches its stack file. It uses no network.
  language: script
  entry: scripts/each-stack lock --check
  always_run: true
  pass_filenames: false

- id: stackpin-audit
  name: stackpin audit
  description: Each stack's wheels will run on its target. With no stack, it takes other tools' locks.
  language: script
  entry: scripts/each-stack audit
  always_run: true
  pass_filenames: false
