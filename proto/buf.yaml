version: v2
lint:
  use: [STANDARD]
  except:
    # Workers name services and messages after their domain: `Baskets`, `Order`.
    - SERVICE_SUFFIX
    - RPC_REQUEST_STANDARD_NAME
    - RPC_RESPONSE_STANDARD_NAME
    - RPC_REQUEST_RESPONSE_UNIQUE
breaking:
  use: [FILE]
