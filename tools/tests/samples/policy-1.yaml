format: 1
files:
  regex: '*.pattern'
skip: ['*.png']
disable: [unrestricted]
allow:
  - rule: forced-sentence
    file: d.json
    place: /properties/note/*
    why: a notice that the form must carry
sentence:
  fixed-words: "6"
words:
  clusters: [staging, production]
rules:
  hosts:
    phrases:
      - go|connect ... $clusters cluster
  passphrase:
    in: forced
    phrases: blue whale
