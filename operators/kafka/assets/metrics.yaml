lowercaseOutputName: true
rules:
  - pattern: 'kafka\.(\w+)<type=(\w+), name=(\w+)PerSec, topic=(.+)><>Count'
    name: kafka_$1_$2_$3_total
    type: COUNTER
    labels: {topic: $4}
  - pattern: 'kafka\.(\w+)<type=(\w+), name=(\w+)PerSec><>Count'
    name: kafka_$1_$2_$3_total
    type: COUNTER
  - pattern: 'kafka\.log<type=Log, name=Size, topic=(.+), partition=(\d+)><>Value'
    name: kafka_log_size_bytes
    type: GAUGE
    labels: {topic: $1, partition: $2}
  - pattern: 'kafka\.(\w+)<type=(\w+), name=(\w+)><>Value'
    name: kafka_$1_$2_$3
    type: GAUGE
  - pattern: 'kafka\.server<type=socket-server-metrics, listener=(.+), networkProcessor=(\d+)><>connection-count'
    name: kafka_server_connections
    type: GAUGE
    labels: {listener: $1, processor: $2}
