apiVersion: v2
name: greeter
version: 1.2.3
description: A chart for tests, which needs no container image
