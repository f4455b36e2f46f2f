name: li_hang
