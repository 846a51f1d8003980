apiVersion: v2
name: driftwatch
description: True class shares and shift alerts from a classifier's predictions
type: application
version: 0.2.0
