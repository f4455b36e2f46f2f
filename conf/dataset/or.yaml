name: or
