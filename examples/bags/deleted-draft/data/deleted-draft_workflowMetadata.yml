reviewed: true
destroyed: true
