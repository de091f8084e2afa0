package main

func Example() {
	main()
	// Output: 100000 messages add up to 5000050000
}
