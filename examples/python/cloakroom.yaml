workers:
  - name: parcels
    addresses: ["127.0.0.1:50052"]
