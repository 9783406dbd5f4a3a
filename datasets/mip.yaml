description: Simulated conversations with a human-resources chatbot (a third party's copy, not the authors' file)
source:
  # The authors' file, whose header may differ, is in https://github.com/Sergey-Zeltyn/MIP-dataset.
  file: mip.csv
  url: https://github.com/godSaveDaniele/LUPIN-steering/raw/349284f/event_log/mip.csv
  checksum: sha256:d58aec4dbd45476cde8b24bd9f91d05c87bab0cbb34f4bdbe9a99783a0f39019
credit: Zeltyn, Shlomov, Yaeli, Oved
licence: unknown
counts:
  cases: 1000
  events: 49604
  activities: 36
audit: true
