image: {}
megabytes: 32
