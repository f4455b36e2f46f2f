name: and
