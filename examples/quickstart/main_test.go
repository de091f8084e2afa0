package main

func Example() {
	main()
	// Output:
	// received "hello 1"
	// received "hello 2"
	// received "hello 3"
}
