"""What runs in the torch process. Nothing else imports these modules; see `torch_process`."""
