apiVersion: tutorial.evenkeel.dev/v1
kind: Site
metadata:
  name: hello
spec:
  page: "<h1>Hello</h1>"
