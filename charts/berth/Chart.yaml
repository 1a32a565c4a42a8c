apiVersion: v2
name: berth
description: Quota that makes work wait instead of fail
type: application
home: https://github.com/berth-dev/berth
kubeVersion: ">=1.34.0-0"
# A release sets both when it packages the chart.
version: 0.0.0
appVersion: v0.0.0-unknown
