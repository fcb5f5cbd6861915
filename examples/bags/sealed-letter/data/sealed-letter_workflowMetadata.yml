reviewed: true
